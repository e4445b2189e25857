//! The OpenAI and Anthropic APIs over one loaded model.
