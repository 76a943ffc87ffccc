import requests


def test_headers_are_bounded_as_a_whole_with_room_for_the_largest_key(api):
    def status(large_headers):
        headers = {f"X-Filler-{number}": "x" * 65_536 for number in range(large_headers)}
        return requests.get(
            f"{api.url}/v1/identity", headers=headers | {"Authorization": f"Bearer {api.key}"}
        ).status_code

    assert (status(1), status(3)) == (200, 400)
