"""AG-UI 1.0. A thread is a chat, and a run follows one turn until it ends or waits for the browser."""
