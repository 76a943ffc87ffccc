"""Importing conversations as people have them stored: in OpenAI's shapes, or Anthropic's."""
