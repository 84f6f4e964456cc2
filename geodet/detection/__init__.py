"""`geodet.detect`: searching many sources, here or on a cluster, with a journal to resume from."""
