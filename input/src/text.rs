//! Turns a file's bytes into text, however an editor saved them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::InputError;

/// The largest scenario or plan file.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// Reads a file of at most `limit` bytes, in UTF-8 or in UTF-16 with a byte-order mark. The result has no
/// such mark, and has `\n` line ends.
pub fn read_text(path: &Path, limit: u64) -> Result<String, InputError> {
    let file = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|opened| opened.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| InputError::for_file(&file, format!("cannot read it: {error}. Check the path.")))?;
    if bytes.len() as u64 > limit {
        let message = format!("it is larger than the limit of {} MiB. Split or trim it.", limit >> 20);
        return Err(InputError::for_file(&file, message));
    }
    let text = decode(bytes).map_err(|line| InputError {
        file: file.to_string(),
        line,
        message: "this is not UTF-8 text. Save the file as UTF-8.".to_owned(),
    })?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Decodes `bytes`. The error is the line of the first invalid byte, if that is known.
fn decode(bytes: Vec<u8>) -> Result<String, Option<usize>> {
    let read_code_unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ if bytes.contains(&0) => return Err(None),
        _ => {
            return String::from_utf8(bytes).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                Some(valid.split(|byte| *byte == b'\n').count())
            });
        }
    };
    let (pairs, rest) = bytes.as_chunks::<2>();
    let units: Vec<u16> = pairs.iter().copied().map(read_code_unit).collect();
    String::from_utf16(&units).ok().filter(|_| rest.is_empty()).ok_or(None)
}
