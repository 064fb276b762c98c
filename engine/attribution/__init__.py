"""The teacher names the speakers of the quotations that the rules left unknown."""
