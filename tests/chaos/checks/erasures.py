"""What was erased stays erased, whatever was running at the time."""


def erased_for_good(erasure):
    if erasure.left_in:
        yield f"was erased by its {erasure.how}, and is still in {', '.join(erasure.left_in)}"
