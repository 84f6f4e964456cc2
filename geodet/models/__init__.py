"""Model files, their cards, and the runners that execute them."""
