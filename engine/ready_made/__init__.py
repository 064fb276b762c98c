"""The one reader of ready-made data, for `datasets`, `rolecast filter` and `instructions`.

`row_files.py` turns a file into rows, and `chat_rows.py` a row into a conversation.
"""
