"""The checks by which `fit` refuses to certify where its models would not be the user's."""
