"""An OpenAI-compatible provider that enforces rate limits, injects faults and keeps the bill.

Its replies are made-up words, so it says nothing about the quality of data. Unlike the tests' fake
provider, it is a process of its own, keeps no request's text, and spends little CPU on each.
"""
