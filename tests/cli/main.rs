//! The binary, run as a user runs it: on the real `tiny` cabinet, and against a hub on loopback.

mod anthropic;
mod ask;
mod check;
mod commands;
mod compare;
mod confined;
mod cost;
mod faults;
mod fetch;
mod files;
mod hub;
mod library;
mod loopback;
mod matters;
mod memory;
mod models;
mod openai;
mod pages;
mod reference;
mod remote;
mod retrieval;
mod review;
mod runs;
mod serve;
mod speed;
mod support;
