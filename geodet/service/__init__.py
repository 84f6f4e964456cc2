"""Detection over HTTP, and a page to try it on."""
