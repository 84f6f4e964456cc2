"""The anchor detector and its losses, in PyTorch. Only `architecture` imports without torch."""
