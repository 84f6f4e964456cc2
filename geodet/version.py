"""The package version, apart so that any module can import it."""

VERSION = "0.2.0"
