//! Decides a run's next calls from its record so far, and does nothing else.
//!
//! `shape` lists each mode's rounds. `decide` walks them to find the next, and `forecast` to size them all.

pub mod answer;
mod consulting;
mod correction;
mod decide;
mod experts;
mod follow_up;
mod forecast;
mod form;
mod history;
mod limits;
mod markup;
mod material;
mod member_answer;
mod members;
mod passage_text;
mod passages;
mod planning;
mod reading;
mod requests;
pub mod rerun;
mod review;
mod sections;
pub mod shape;
mod single;
mod state;
mod sub_questions;
mod synthesis;
mod triage;
mod validate;
mod vote;

pub use self::{decide::decide, forecast::forecast, state::Halt, validate::validate};
