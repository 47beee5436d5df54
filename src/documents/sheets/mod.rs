//! Workbooks: a document for each sheet, with each cell as it is shown, after its address.

mod numbers;
pub mod ods;
mod sheet;
pub mod xls;
pub mod xlsx;
