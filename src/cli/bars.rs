//! Progress for work on files: a bar on a terminal, and a line elsewhere.

use std::{cell::RefCell, rc::Rc, time::Duration};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output;
use crate::models::Progress;

/// Clones share one bar.
#[derive(Clone, Default)]
pub struct Bars(Rc<RefCell<Option<ProgressBar>>>);

/// A bar that goes away when dropped. It draws nothing unless stderr is a terminal.
pub fn transient(template: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}

impl Bars {
    /// Removes the bar, before something else is printed.
    pub fn clear(&self) {
        if let Some(bar) = self.0.take() {
            bar.finish_and_clear();
        }
    }
}

impl Progress for Bars {
    fn begin(&mut self, what: &str, bytes: Option<u64>) {
        self.clear();
        let template = match bytes {
            Some(_) => "{msg} [{bar:24}] {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left",
            None => "{spinner} {msg} ({elapsed})",
        };
        let bar = transient(template, bytes.unwrap_or(0)).with_message(output::inert(what).into_owned());
        if bar.is_hidden() {
            return output::note(what);
        }
        bar.enable_steady_tick(Duration::from_millis(120));
        self.0.replace(Some(bar));
    }

    fn reach(&mut self, bytes: u64) {
        if let Some(bar) = &*self.0.borrow() {
            let first = bar.position() == 0;
            bar.set_position(bytes);
            // The bytes that a resumed download begins with are not its speed.
            if first {
                bar.reset_eta();
            }
        }
    }

    fn note(&mut self, text: &str) {
        match &*self.0.borrow() {
            Some(bar) => bar.suspend(|| output::note(text)),
            None => output::note(text),
        }
    }
}
