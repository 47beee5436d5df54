//! XLSX. What the library passes over, such as hidden rows and struck-out words, is taken from the XML.

use std::{collections::HashMap, io::Cursor};

use anyhow::{Context, Result};
use office_oxide::{
    DocumentFormat,
    core::opc::{OpcReader, PartName},
    xlsx::{Cell, CellRef, CellValue, SheetState, Worksheet, XlsxDocument},
};
use quick_xml::events::Event;

use super::{
    numbers::Numbers,
    sheet::{Position, Sheet, Workbook, styled},
};
use crate::{
    documents::{
        notation::{Script, Style, StyledText},
        office,
        symbols::{SymbolDecoder, SymbolFont},
        xml::{self, Node, attribute},
    },
    domain::Document,
    regex,
};

pub fn read(name: &str, bytes: &[u8]) -> Result<Vec<Document>> {
    let opened = office::open(bytes, DocumentFormat::Xlsx)?;
    let book = opened.as_xlsx().context("it is corrupt")?;
    let mut workbook = Workbook::new(name, book.worksheets.len())?;
    let mut package = OpcReader::new(Cursor::new(bytes))?;
    let main = package.main_document_part()?;
    let related = package.read_rels_for(&main)?;
    let mut part = |name: &PartName| anyhow::Ok(String::from_utf8_lossy(&package.read_part(name)?).into_owned());
    let mut part_of_kind = |kind| match related.all().iter().find(|link| link.rel_type.ends_with(kind)) {
        Some(link) => part(&related.resolve_target(&link.id, &main)?),
        None => Ok(String::new()),
    };
    let mut reader = Reader {
        book,
        formats: HashMap::new(),
        rich_strings: rich_strings(&part_of_kind("/sharedStrings")?)?,
        may_strike_by_rule: regex!(r"(?s)dxfs\b.*[<:]strike(?: val=.(?:1|true).)?\s*/>")
            .is_match(&part_of_kind("/styles")?),
        is_uncalculated: regex!(r#"fullCalcOnLoad=.(1|true)"#).is_match(&part(&main)?),
    };
    for source in &book.worksheets {
        let listed = book.workbook.sheets.iter().find(|listed| listed.name == source.name).context("it is corrupt")?;
        let markup = part(&related.resolve_target(&listed.rel_id, &main)?)?;
        workbook.add(&source.name, listed.state != SheetState::Visible, |sheet| reader.fill(sheet, source, &markup))?;
    }
    Ok(workbook.documents)
}

struct Reader<'a> {
    book: &'a XlsxDocument,
    /// By style.
    formats: HashMap<u32, Numbers>,
    /// Shared strings with styles that change their meaning, by index.
    rich_strings: HashMap<u32, String>,
    /// A conditional format strikes cells out.
    may_strike_by_rule: bool,
    /// Programs that cannot calculate save 0 for each formula, and ask for that to be put right on opening.
    is_uncalculated: bool,
}

impl Reader<'_> {
    fn fill(&mut self, sheet: &mut Sheet, source: &Worksheet, markup: &str) -> Result<()> {
        if regex!("hidden=.(1|true)").is_match(markup) {
            note_hidden(sheet, markup)?;
        }
        let mut rich_cells = rich_cells(markup)?;
        for cell in source.rows.iter().flat_map(|row| &row.cells) {
            let position = (cell.reference.row, cell.reference.col);
            match cell.formula().filter(|_| self.is_unsaved(cell)) {
                Some(formula) => sheet.put_unsaved(position, formula)?,
                None => sheet.put(position, &rich_cells.remove(&position).unwrap_or_else(|| self.show(cell)))?,
            }
        }
        for comment in source.comments.iter() {
            sheet.put_comment(position(&comment.cell_ref).unwrap_or_default(), &comment.text)?;
        }
        source.text_shapes.iter().try_for_each(|shape| sheet.put_text_box(&shape.text))?;
        let range =
            |range: &String| range.split_once(':').and_then(|(first, last)| position(first).zip(position(last)));
        sheet.merges.extend(source.merged_cells.iter().filter_map(range));
        if self.may_strike_by_rule && markup.contains("conditionalFormatting") {
            sheet.omissions.push("cells that a conditional format strikes out are not marked".into());
        }
        sheet.has_drawings =
            !source.images.is_empty() || !source.cell_images.is_empty() || !source.chart_text.is_empty();
        Ok(())
    }

    fn is_unsaved(&self, cell: &Cell) -> bool {
        match cell.value {
            CellValue::Empty => true,
            CellValue::Number(number) => number == 0.0 && self.is_uncalculated,
            _ => false,
        }
    }

    fn show(&mut self, cell: &Cell) -> String {
        let (styles, style) = (self.book.styles.as_ref(), cell.style_index.unwrap_or(0));
        let text = match cell.value {
            CellValue::SharedString(index) if let Some(text) = self.rich_strings.get(&index) => return text.clone(),
            CellValue::Number(number) => {
                let numbers = self.formats.entry(style).or_insert_with(|| {
                    let id = styles.and_then(|styles| styles.number_format_id_for(style)).unwrap_or(0);
                    let code = styles.and_then(|styles| styles.number_format_override_for(style));
                    Numbers::new(id, code, self.book.workbook.date1904)
                });
                numbers.show(number)
            }
            _ => self.book.format_cell_value(cell),
        };
        let font = styles.and_then(|styles| styles.font_for(style));
        styled(&in_font(&text, font.and_then(|font| font.name.as_deref())), font.is_some_and(|font| font.strike))
    }
}

/// It reads the markup as a stream, since a tree of it would be several times the size of the sheet.
fn note_hidden(sheet: &mut Sheet, markup: &str) -> Result<()> {
    let mut events = quick_xml::Reader::from_str(markup);
    loop {
        let tag = match events.read_event().context("it is corrupt")? {
            Event::Start(tag) | Event::Empty(tag) => tag,
            Event::Eof => return Ok(()),
            _ => continue,
        };
        let attribute = |name| Some(tag.try_get_attribute(name).ok()??.value);
        let index = |name| attribute(name)?.parse::<u32>().ok()?.checked_sub(1);
        let is_hidden = || matches!(attribute("hidden").as_deref(), Some("1" | "true"));
        match tag.local_name().into_inner() {
            "row" if is_hidden() => sheet.hidden_rows.extend(index("r")),
            "col"
                if is_hidden()
                    && let Some((min, max)) = index("min").zip(index("max")) =>
            {
                sheet.hide_columns(min, max)
            }
            _ => {}
        }
    }
}

/// The cells that hold rich text of their own.
fn rich_cells(markup: &str) -> Result<HashMap<Position, String>> {
    if !markup.contains("rPr>") {
        return Ok(HashMap::new());
    }
    let cell = |cell| Some((position(attribute(cell, "r")?)?, rich(xml::find(cell, &["is"])?)?));
    Ok(xml::parse(markup)?.descendants().filter(|node| node.has_tag_name("c")).filter_map(cell).collect())
}

fn rich_strings(markup: &str) -> Result<HashMap<u32, String>> {
    if !markup.contains("rPr>") {
        return Ok(HashMap::new());
    }
    let table = xml::parse(markup)?;
    let strings = (0..).zip(xml::children(table.root_element(), "si"));
    Ok(strings.filter_map(|(index, string)| Some((index, rich(string)?))).collect())
}

/// None unless a run's style changes what it says.
fn rich(string: Node) -> Option<String> {
    let (mut text, mut plain) = (StyledText::default(), String::new());
    for run in xml::children(string, "r") {
        let script = match xml::value(run, &["rPr", "vertAlign"]) {
            Some("superscript") => Script::Raised,
            Some("subscript") => Script::Lowered,
            _ => Script::Normal,
        };
        let words = xml::find(run, &["t"]).and_then(|words| words.text()).unwrap_or_default().replace("_x000D_", "");
        let style = Style { struck: xml::is_on(run, &["rPr", "strike"]), script, hidden: false };
        text.push(style, &in_font(&words, xml::value(run, &["rPr", "rFont"])));
        plain += &words;
    }
    Some(text.finish()).filter(|text| *text != plain)
}

fn in_font(text: &str, font: Option<&str>) -> String {
    SymbolDecoder::default().decode_all(text, font.and_then(SymbolFont::named))
}

fn position(address: &str) -> Option<Position> {
    CellRef::parse(address).map(|cell| (cell.row, cell.col))
}
