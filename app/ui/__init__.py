"""Chats for browsers: what a front end asks, what it is told, and the two protocols that it may speak."""
