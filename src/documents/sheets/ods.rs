//! ODS, which stores each cell's text as it is shown. The libraries give only the values behind it.

use std::{
    collections::{BTreeMap, HashMap},
    io::Read,
};

use anyhow::{Context, Result, ensure};

use super::sheet::{COLUMNS, Position, Sheet, Workbook};
use crate::{
    documents::{
        limits::OFFICE_UNPACKED_BYTES,
        notation::{Script, Style, StyledText},
        office,
        xml::{self, Node, attribute},
    },
    domain::Document,
};

/// Where a cell keeps its value, if its program wrote no text for it.
const VALUES: [&str; 5] = ["value", "date-value", "time-value", "boolean-value", "string-value"];

pub fn read(name: &str, bytes: &[u8]) -> Result<Vec<Document>> {
    let mut content = String::new();
    let mut archive = office::archive(bytes)?;
    let unreadable = "it is corrupt, or encrypted with a password";
    let part = archive.by_name("content.xml").context(unreadable)?;
    part.take(OFFICE_UNPACKED_BYTES).read_to_string(&mut content).context(unreadable)?;
    let content = xml::parse(&content)?;
    let root = content.root_element();
    let styles = xml::find(root, &["automatic-styles"]).into_iter().flat_map(|styles| styles.children());
    let styles = Styles(styles.filter_map(|style| Some((attribute(style, "name")?, style))).collect());
    let body =
        xml::find(root, &["body", "spreadsheet"]).context("it is OpenDocument text or slides; save it as PDF")?;
    let mut workbook = Workbook::new(name, xml::children(body, "table").count())?;
    for table in xml::children(body, "table") {
        let is_hidden = styles.property(attribute(table, "style-name"), "table-properties", "display") == Some("false");
        workbook.add(attribute(table, "name").unwrap_or_default(), is_hidden, |sheet| fill(sheet, table, &styles))?;
    }
    Ok(workbook.documents)
}

fn fill(sheet: &mut Sheet, table: Node, styles: &Styles) -> Result<()> {
    let (mut row, mut column) = (0u32, 0u32);
    let mut column_styles = BTreeMap::new();
    // Rows and columns may be in groups.
    for node in table.descendants() {
        let is_hidden = matches!(attribute(node, "visibility"), Some("collapse" | "filter"));
        match node.tag_name().name() {
            "table-column" => {
                let end = column.saturating_add(count(node, "number-columns-repeated"));
                if is_hidden {
                    sheet.hide_columns(column, end - 1);
                }
                column_styles.insert(column, attribute(node, "default-cell-style-name"));
                column = end;
            }
            "table-row" => {
                let end = row.saturating_add(count(node, "number-rows-repeated"));
                let cells = filled_cells(node, styles, &column_styles)?;
                for row in (row..end).take_while(|_| !cells.is_empty()) {
                    sheet.hidden_rows.extend(is_hidden.then_some(row));
                    cells.iter().try_for_each(|cell| cell.put(sheet, row))?;
                }
                row = end;
            }
            "frame" | "custom-shape" => sheet.has_drawings = true,
            _ => {}
        }
    }
    Ok(())
}

/// One cell, or several alike.
struct Cell<'a> {
    columns: std::ops::Range<u32>,
    /// How many more rows and columns it is merged over.
    span: Position,
    text: String,
    unsaved_formula: Option<&'a str>,
    comment: Option<String>,
}

impl Cell<'_> {
    fn put(&self, sheet: &mut Sheet, row: u32) -> Result<()> {
        for column in self.columns.clone() {
            match self.unsaved_formula {
                Some(formula) => sheet.put_unsaved((row, column), formula)?,
                None => sheet.put((row, column), &self.text)?,
            }
            self.comment.iter().try_for_each(|comment| sheet.put_comment((row, column), comment))?;
            if self.span != (0, 0) {
                sheet
                    .merges
                    .insert((row, column), (row.saturating_add(self.span.0), column.saturating_add(self.span.1)));
            }
        }
        Ok(())
    }
}

/// `column_styles` has the style of cells with none of their own, by the first column where it holds.
fn filled_cells<'a>(
    row: Node<'a>,
    styles: &Styles,
    column_styles: &BTreeMap<u32, Option<&str>>,
) -> Result<Vec<Cell<'a>>> {
    let (mut cells, mut end) = (Vec::new(), 0u32);
    for node in row.children().filter(|node| node.is_element()) {
        let columns = end..end.saturating_add(count(node, "number-columns-repeated"));
        end = columns.end;
        let value = VALUES.iter().find_map(|name| attribute(node, name));
        let has_text = xml::find(node, &["p"]).is_some();
        let formula = attribute(node, "formula").filter(|_| !has_text && value.is_none());
        let of_column = || *column_styles.range(..=columns.start).next_back()?.1;
        let style = attribute(node, "style-name").or(attribute(row, "default-cell-style-name")).or_else(of_column);
        let cell = Cell {
            columns,
            span: (count(node, "number-rows-spanned") - 1, count(node, "number-columns-spanned") - 1),
            text: if has_text { styles.text(node, style) } else { value.unwrap_or_default().to_owned() },
            unsaved_formula: formula.map(|formula| formula.split_once('=').map_or(formula, |(_, formula)| formula)),
            comment: xml::find(node, &["annotation"]).map(|comment| styles.text(comment, None)),
        };
        if !cell.text.trim().is_empty() || cell.unsaved_formula.is_some() || cell.comment.is_some() {
            ensure!(end <= COLUMNS, "it has cells past the limit of {COLUMNS} columns");
            cells.push(cell);
        }
    }
    Ok(cells)
}

/// At least 1.
fn count(node: Node, name: &str) -> u32 {
    attribute(node, name)
        .and_then(|count| count.parse::<u64>().ok())
        .map_or(1, |count| count.clamp(1, u32::MAX.into()) as u32)
}

/// By name.
struct Styles<'a>(HashMap<&'a str, Node<'a>>);

impl Styles<'_> {
    fn property(&self, style: Option<&str>, group: &'static str, name: &str) -> Option<&str> {
        attribute(xml::find(*self.0.get(style?)?, &[group])?, name)
    }

    /// Of the paragraphs in a cell or a comment.
    fn text(&self, parent: Node, cell_style: Option<&str>) -> String {
        let mut text = StyledText::default();
        for node in xml::children(parent, "p").flat_map(|paragraph| paragraph.descendants()) {
            match node.tag_name().name() {
                "p" | "s" | "tab" | "line-break" => text.push(Style::default(), " "),
                _ if node.is_text() => text.push(self.style(node, cell_style), node.text().unwrap_or_default()),
                _ => {}
            }
        }
        text.finish()
    }

    fn style(&self, text: Node, cell_style: Option<&str>) -> Style {
        let styles = || text.ancestors().map(|node| attribute(node, "style-name")).chain([cell_style]);
        let inherited = |name| styles().find_map(|style| self.property(style, "text-properties", name));
        let script = match inherited("text-position") {
            Some(shift) if shift.starts_with("sub") || shift.starts_with('-') => Script::Lowered,
            Some(shift) if !shift.starts_with('0') => Script::Raised,
            _ => Script::Normal,
        };
        let line = inherited("text-line-through-style").or_else(|| inherited("text-line-through-type"));
        Style { struck: line.is_some_and(|line| line != "none"), script, hidden: false }
    }
}
