"""Each user operation, once. The worker imports this package too, so it imports nothing by itself."""
