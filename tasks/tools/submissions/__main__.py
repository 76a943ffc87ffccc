"""The child process: limits itself, reads a schema and an object from its input, and answers with the faults."""

import sys

from models.codec import decode, encode
from models.domain import schema_subset
from tasks.tools.confinement import confine

if __name__ == "__main__":
    confine()
    schema, submitted = decode(sys.stdin.buffer.read())
    sys.stdout.buffer.write(encode(schema_subset.faults(schema_subset.validator(schema), submitted)))
