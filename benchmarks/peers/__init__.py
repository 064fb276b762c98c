"""The programs that rolecast is measured against: their drivers, and their installation."""
