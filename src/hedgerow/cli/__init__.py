"""The `hedgerow` command: parse, call one verb, print."""
