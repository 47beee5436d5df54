//! What every back end needs to follow a stream of tokens, in this process or from a server.

mod reasoning_parser;
pub mod repetition;
mod stop_strings;
mod watchdog;

pub use reasoning_parser::{ParserState, ReasoningParser};
pub use stop_strings::StopStrings;
pub use watchdog::Watchdog;
