"""Package servers: pinning a whole tree, installing it, and running it in a sandbox."""
