//! Writes Word's formulas (OMML) on one line, as `∑_(t=1)^5 (x)` or `(a+b)/2`.

use crate::{
    documents::{
        notation::{Script, script},
        xml::{Node, attribute, children, find, is_on, value},
    },
    regex,
};

/// `read` gives the text of a run, and is also shown what was deleted.
pub fn linear<'a>(node: Node<'a>, read: &mut dyn FnMut(Node<'a>) -> String) -> String {
    let mut text = String::new();
    for child in node.children().filter(Node::is_element) {
        let part = element(child, read);
        // Side by side, 2 and 1/2 would read as 21/2, and x^2 and 3 as x^23.
        let touches = text.ends_with(char::is_alphanumeric) && part.starts_with(char::is_alphanumeric);
        let both_runs =
            child.has_tag_name("r") && child.prev_sibling_element().is_some_and(|last| last.has_tag_name("r"));
        text.extend([if touches && !both_runs { " " } else { "" }, &part]);
    }
    text
}

fn element<'a>(node: Node<'a>, read: &mut dyn FnMut(Node<'a>) -> String) -> String {
    let name = node.tag_name().name();
    let properties = node.children().find(|child| child.tag_name().name().strip_suffix("Pr") == Some(name));
    let setting = |name, usual| {
        properties.and_then(|all| find(all, &[name])).map_or(usual, |node| attribute(node, "val").unwrap_or(""))
    };
    let mut each = |name| children(node, name).map(|part| linear(part, read)).collect::<Vec<_>>();
    let mut part = |name| each(name).concat();
    let scripts =
        |below: String, above: String| script(Script::Lowered, &below, false) + &script(Script::Raised, &above, false);
    match name {
        "r" | "del" | "moveFrom" => read(node),
        "f" if setting("type", "bar") == "noBar" => format!("{} choose {}", term(part("num")), term(part("den"))),
        "f" if stands_alone(node) => format!("{}/{}", term(part("num")), term(part("den"))),
        "f" => format!("({}/{})", term(part("num")), term(part("den"))),
        "sSub" | "sSup" | "sSubSup" => term(part("e")) + &scripts(part("sub"), part("sup")),
        "sPre" => format!("{} {}", scripts(part("sub"), part("sup")), term(part("e"))),
        "limLow" => part("e") + &scripts(part("lim"), String::new()),
        "limUpp" => part("e") + &scripts(String::new(), part("lim")),
        "nary" => format!("{}{} ({})", setting("chr", "∫"), scripts(part("sub"), part("sup")), part("e")),
        "rad" => match (part("deg").as_str(), part("e")) {
            (_, base) if is_on(node, &["radPr", "degHide"]) => format!("√({base})"),
            ("" | "2", base) => format!("√({base})"),
            ("3", base) => format!("∛({base})"),
            (degree, base) => format!("({base})^(1/{})", term(degree.to_owned())),
        },
        "d" => [setting("begChr", "("), &each("e").join(setting("sepChr", "|")), setting("endChr", ")")].concat(),
        "func" => format!("{} {}", part("fName"), term(part("e"))),
        "acc" => term(part("e")) + setting("chr", "\u{302}"),
        "bar" => term(part("e")) + if value(node, &["barPr", "pos"]) == Some("top") { "\u{305}" } else { "\u{332}" },
        "m" => format!("[{}]", children(node, "mr").map(|row| element(row, read)).collect::<Vec<_>>().join("; ")),
        "mr" => each("e").join(", "),
        "eqArr" => each("e").join("; "),
        _ if name.ends_with("Pr") => String::new(),
        _ => linear(node, read),
    }
}

fn stands_alone(node: Node) -> bool {
    let neighbours = [node.prev_sibling_element(), node.next_sibling_element()];
    neighbours.iter().flatten().all(|neighbour| neighbour.tag_name().name().ends_with("Pr"))
}

/// In brackets, unless it is one number, one letter, or in brackets already.
fn term(text: String) -> String {
    if regex!(r"^(?:[\d.,]*|\p{L}\p{M}*|\([^()]*\))$").is_match(&text) { text } else { format!("({text})") }
}
