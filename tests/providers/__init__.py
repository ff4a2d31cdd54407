"""Live providers, against loopback mocks of their vendors."""
