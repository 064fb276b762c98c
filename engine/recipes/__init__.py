"""The methods that make samples, and the loop that fills a shard with them."""
