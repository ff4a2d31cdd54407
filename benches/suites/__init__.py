"""What is measured. The benchmark copies this folder out of the checkout and runs it there."""
