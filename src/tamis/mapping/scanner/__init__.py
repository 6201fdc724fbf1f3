"""The kernels that read documents: `tokenizer` validates JSON, and `walker` follows it through the mapping."""
