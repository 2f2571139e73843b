"""The steps that ``reader`` takes from decoded events to runs."""
