"""The AI SDK's UI messages and their stream, in the words that versions 6 and 7 share."""
