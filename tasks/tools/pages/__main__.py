"""The child process: limits itself, reads one page from its input, and answers in JSON."""

import json
import sys

from tasks.tools.confinement import confine
from tasks.tools.pages import Page, Unreadable
from tasks.tools.pages.text import read


def main() -> None:
    confine()
    page = Page(**json.loads(sys.stdin.buffer.readline()), body=sys.stdin.buffer.read())
    try:
        json.dump({"text": read(page)}, sys.stdout)
    except Unreadable as error:
        json.dump({"error": str(error)}, sys.stdout)


if __name__ == "__main__":
    main()
