//! Unpacks a PDF's streams ahead of the parser, which sets no limit and passes over damage in silence.

use std::{
    collections::HashSet,
    io::{self, Cursor, ErrorKind, Read},
};

use anyhow::{Result, ensure};
use flate2::read::ZlibDecoder;
use hayro_interpret::hayro_syntax::{
    Filter, Pdf,
    object::{Array, Name, Object, Stream},
    page::Page,
};

use crate::documents::limits::{self, PDF_UNPACKED_BYTES};

pub fn check(pdf: &Pdf) -> Result<()> {
    let mut damaged = HashSet::new();
    let mut unpacked = 0;
    for stream in pdf.objects().into_iter().filter_map(Object::into_stream).filter(may_be_read) {
        let allowed = PDF_UNPACKED_BYTES + 1 - unpacked;
        let mut reader = unpack(&stream).take(allowed);
        // Some producers leave the checksum off.
        if io::copy(&mut reader, &mut io::sink()).is_err_and(|error| error.kind() != ErrorKind::UnexpectedEof) {
            damaged.insert(stream.obj_id());
        }
        unpacked += allowed - reader.limit();
        limits::check_unpacked(unpacked, PDF_UNPACKED_BYTES)?;
    }
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        let whole =
            contents(page).is_some_and(|streams| streams.iter().all(|stream| !damaged.contains(&stream.obj_id())));
        ensure!(whole, "it is corrupt: page {number} is damaged");
    }
    Ok(())
}

fn may_be_read(stream: &Stream) -> bool {
    let is = |key: &[u8], value: &[u8]| stream.dict().get::<Name>(key).as_deref() == Some(value);
    !is(b"Subtype", b"Image") && !is(b"Type", b"EmbeddedFile")
}

/// None if any is missing.
fn contents<'a>(page: &Page<'a>) -> Option<Vec<Stream<'a>>> {
    let page = page.raw();
    if let Some(array) = page.get::<Array>(b"Contents") {
        let streams: Vec<_> = array.iter::<Stream>().collect();
        return (streams.len() == array.raw_iter().count()).then_some(streams);
    }
    match page.get::<Stream>(b"Contents") {
        Some(stream) => Some(vec![stream]),
        None => page.get_ref(b"Contents").is_none().then(Vec::new),
    }
}

/// Undoes the filters that today's producers use, as far as the first that they do not.
fn unpack<'a>(stream: &Stream<'a>) -> Box<dyn Read + 'a> {
    let mut filters = stream.filters().into_iter().peekable();
    let mut data = stream.raw_data();
    if filters.next_if_eq(&Filter::Ascii85Decode).is_some() {
        data = ascii85(&data).into();
    }
    let mut reader: Box<dyn Read> = Box::new(Cursor::new(data));
    while filters.next_if_eq(&Filter::FlateDecode).is_some() {
        reader = Box::new(ZlibDecoder::new(reader));
    }
    reader
}

fn ascii85(text: &[u8]) -> Vec<u8> {
    let text = text.iter().take_while(|byte| **byte != b'~').filter(|byte| byte.is_ascii_graphic());
    let digits: Vec<_> =
        text.flat_map(|byte| if *byte == b'z' { b"!!!!!" } else { std::slice::from_ref(byte) }).collect();
    let bytes = |group: &[&u8]| {
        let padded = (0..5).map(|index| u32::from(group.get(index).map_or(84, |digit| **digit - b'!')));
        let value = padded.fold(0u32, |value, digit| value.wrapping_mul(85).wrapping_add(digit));
        value.to_be_bytes().into_iter().take(group.len() - 1)
    };
    digits.chunks(5).flat_map(bytes).collect()
}
