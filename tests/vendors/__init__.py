"""The tests of the mocks in support/vendors."""
