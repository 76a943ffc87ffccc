"""One method for each operation of the API, named after its operation ID."""
