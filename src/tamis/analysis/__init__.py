"""Text to tokens: char filters, then a tokenizer, then token filters."""
