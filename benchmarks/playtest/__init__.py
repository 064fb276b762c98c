"""The accuracy of the playtests' detectors, on real turns of small models."""
