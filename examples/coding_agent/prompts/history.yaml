description: Asks for a summary of the latest work
prompt: |
  Look at the last {{count}} commits, no more, and quote the subject of the newest.
variables:
  count: 5
