//! Excel's number formats.

use ssfmt::{DateSystem, FormatOptions, NumberFormat};

/// How a cell's numbers are shown.
#[derive(Default)]
pub struct Numbers {
    /// None for General.
    format: Option<NumberFormat>,
    options: FormatOptions,
}

impl Numbers {
    /// `code` is what the workbook declares for the id, if anything.
    pub fn new(id: u32, code: Option<&str>, counts_from_1904: bool) -> Self {
        let code = code.or_else(|| built_in(id)).filter(|code| !code.eq_ignore_ascii_case("general") && *code != "@");
        let date_system = if counts_from_1904 { DateSystem::Date1904 } else { DateSystem::Date1900 };
        let format = code.and_then(|code| NumberFormat::parse(code).ok());
        Self { format, options: FormatOptions { date_system, ..FormatOptions::default() } }
    }

    /// A number that its format cannot show, or hides, is written out.
    pub fn show(&self, number: f64) -> String {
        let shown = self.format.as_ref().and_then(|format| format.try_format(number, &self.options).ok());
        shown.filter(|shown| !shown.trim().is_empty()).unwrap_or_else(|| in_full(number))
    }
}

/// Some look different in each country. Those are given in a form that is read alike in all.
fn built_in(id: u32) -> Option<&'static str> {
    Some(match id {
        14 | 27..=31 | 36 | 50..=54 | 57 | 58 => "yyyy-mm-dd",
        22 => "yyyy-mm-dd hh:mm",
        32..=35 | 55 | 56 => "h:mm:ss",
        5 | 6 | 41 | 42 => "#,##0",
        7 | 8 | 43 | 44 => "#,##0.00",
        _ => return ssfmt::format_code_from_id(id),
    })
}

/// To the 15 digits that a spreadsheet keeps.
fn in_full(number: f64) -> String {
    format!("{number:.14e}").parse().unwrap_or(number).to_string()
}
