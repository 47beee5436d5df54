//! A model without its weights: its file, vocabulary, chat template and grammars.

mod cache_size;
pub mod chat_template;
pub mod grammar;
pub mod header;
pub mod prompt;
pub mod reasoning;
pub mod registry;
pub mod tokenizers;
pub mod vocabulary;
