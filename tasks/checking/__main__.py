"""The child process: limits itself, and answers each line of its input with a line."""

import sys

from models.codec import decoder, encode
from tasks.checking.questions import Question
from tasks.tools.confinement import confine, renew_time

if __name__ == "__main__":
    confine()
    for question in map(decoder(Question), sys.stdin.buffer):
        sys.stdout.buffer.write(encode(question.answer()) + b"\n")
        sys.stdout.buffer.flush()
        renew_time()
