//! Every public name and signature. A line may be added to the snapshot, but never taken from it.

use std::collections::BTreeSet;
use std::path::Path;

use quote::ToTokens;
use syn::{Fields, ImplItem, Item, TraitItem, UseTree, Visibility};

#[test]
fn the_public_names_are_those_of_the_snapshot() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut exported = BTreeSet::new();
    for item in items_in(&source.join("lib.rs")) {
        if let Item::Use(used) = item {
            names_in(&used.tree, &mut exported);
        }
    }
    let files = walkdir::WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path());
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "rs"));
    let mut lines = exported.clone();
    for item in files.flat_map(|file| items_in(&file)) {
        let Some((name, members)) = members_of(&item) else { continue };
        if exported.contains(&name) {
            lines.extend(members.iter().map(|member| format!("{name}: {member}")));
        }
    }
    insta::assert_snapshot!("public_names", Vec::from_iter(lines).join("\n"));
}

fn items_in(file: &Path) -> Vec<Item> {
    syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap().items
}

fn names_in(tree: &UseTree, names: &mut BTreeSet<String>) {
    match tree {
        UseTree::Path(path) => names_in(&path.tree, names),
        UseTree::Group(group) => group.items.iter().for_each(|tree| names_in(tree, names)),
        other => drop(names.insert(text(other))),
    }
}

/// The item's name, and what of it other crates can use.
fn members_of(item: &Item) -> Option<(String, Vec<String>)> {
    let (name, attributes, mut members) = match item {
        Item::Fn(function) if is_public(&function.vis) => {
            (&function.sig.ident, &function.attrs, vec![text(&function.sig)])
        }
        Item::Struct(given) if is_public(&given.vis) => {
            (&given.ident, &given.attrs, public_fields(&given.fields))
        }
        Item::Enum(given) if is_public(&given.vis) => {
            let variants = given.variants.iter().map(|variant| variant.ident.to_string());
            (&given.ident, &given.attrs, variants.collect())
        }
        Item::Trait(given) if is_public(&given.vis) => {
            let signatures = given.items.iter().filter_map(|member| match member {
                TraitItem::Fn(function) => Some(text(&function.sig)),
                _ => None,
            });
            (&given.ident, &given.attrs, signatures.collect())
        }
        Item::Impl(block) => {
            let name = text(&block.self_ty).split('<').next()?.to_owned();
            return Some(match &block.trait_ {
                Some((path, _)) => (name, vec![format!("impl {}", text(path))]),
                None => (name, block.items.iter().flat_map(methods).collect()),
            });
        }
        _ => return None,
    };
    for derive in attributes.iter().filter(|attribute| attribute.path().is_ident("derive")) {
        let traits = text(&derive.meta.require_list().ok()?.tokens);
        members.extend(traits.split(',').map(|name| format!("impl {}", name.trim())));
    }
    Some((name.to_string(), members))
}

fn public_fields(fields: &Fields) -> Vec<String> {
    let public = fields.iter().filter(|field| is_public(&field.vis));
    public.map(|field| format!("{}: {}", text(&field.ident), text(&field.ty))).collect()
}

fn methods(member: &ImplItem) -> Vec<String> {
    match member {
        ImplItem::Fn(function) if is_public(&function.vis) => vec![text(&function.sig)],
        ImplItem::Macro(setters) => {
            let documentation = regex::Regex::new(r#"#\[doc = "(?:[^"\\]|\\.)*"\]"#).unwrap();
            let declared = documentation.replace_all(&text(&setters.mac.tokens), "").into_owned();
            declared.split_terminator(';').map(|setter| format!("set {}", setter.trim())).collect()
        }
        _ => Vec::new(),
    }
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

/// As source, without module paths and `mut`, which a caller does not see.
fn text(tokens: &impl ToTokens) -> String {
    let unseen = regex::Regex::new(r"\b[a-z_]+ :: |(\(|, )mut |, ?(\))").unwrap();
    let spaces = regex::Regex::new(r"([&<#]) | ([,:<>(;])").unwrap();
    let source = tokens.to_token_stream().to_string();
    spaces.replace_all(&unseen.replace_all(&source, "$1$2"), "$1$2").replace("< ", "<")
}
