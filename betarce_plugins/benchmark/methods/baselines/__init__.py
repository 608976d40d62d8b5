"""The methods that BetaRCE is compared with, one a file, written from their papers."""
