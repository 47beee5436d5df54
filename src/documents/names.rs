//! What documents are called.

use std::path::{Component, Path};

/// The shortest ending of each path that no other shares, with at least so many components.
pub fn shortest(paths: &[(&Path, usize)]) -> Vec<String> {
    let split: Vec<_> = paths.iter().map(|(path, _)| components(path)).collect();
    let name = |(index, path): (usize, &Vec<String>)| {
        let shared =
            |other: &Vec<String>| path.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count();
        let others = split.iter().enumerate().filter(|(other, _)| *other != index);
        let needed = 1 + others.map(|(_, other)| shared(other)).max().unwrap_or(0);
        path[path.len().saturating_sub(needed.max(paths[index].1))..].join("/")
    };
    split.iter().enumerate().map(name).collect()
}

pub fn on_one_line(name: &str) -> String {
    name.replace(char::is_control, " ")
}

/// The real folders above a file, then the name that it was given by.
fn components(path: &Path) -> Vec<String> {
    let folder = Path::new(".").join(path).parent().and_then(|folder| folder.canonicalize().ok());
    let path = folder.unwrap_or_default().join(path.file_name().unwrap_or_default());
    let names = path.components().filter(|component| matches!(component, Component::Normal(_)));
    names.map(|name| on_one_line(&name.as_os_str().to_string_lossy())).collect()
}
