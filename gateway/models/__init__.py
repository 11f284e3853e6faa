"""Language and embedding models, each behind a profile like any other provider."""
