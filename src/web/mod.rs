//! Pages: the server, the static report and the memo, from the templates in `templates/`.
//!
//! A template gets plain data, and escapes all of it. Text by a user or a model becomes markup only in [`prose`].

pub mod chart;
pub mod dispute;
pub mod memo;
pub mod prose;
pub mod reply;
pub mod report;
pub mod serve;
pub mod shared_folders;
mod site;
pub mod sources;
mod templates;
pub mod timeline;
pub mod view;
