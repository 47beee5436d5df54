//! The binary, run as a user runs it: on the real `tiny` cabinet, and against a hub on loopback.

mod ask;
mod commands;
mod fetch;
mod hub;
mod memory;
mod reference;
mod review;
mod support;
