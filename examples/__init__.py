"""Short programs built on the client. docs/examples.md says how to run each."""
