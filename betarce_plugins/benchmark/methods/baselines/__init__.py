"""The methods that BetaRCE is compared with, written from their papers."""
