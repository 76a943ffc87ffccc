"""Bedrock, Vertex and Azure. The module of each imports its extra, and so is loaded only for a provider on it."""
