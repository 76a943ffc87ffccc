"""Short programs built on the client. docs/how-to/examples.md says how to run each."""
