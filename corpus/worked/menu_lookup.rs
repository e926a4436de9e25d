//! Executable recursion over a datatype: the measure is the value itself.
use vstd::prelude::*;

verus! {

enum Menu {
    Entry(u32),
    Split(Box<Menu>, Box<Menu>),
}

spec fn offers(menu: Menu, command: u32) -> bool
    decreases menu,
{
    match menu {
        Menu::Entry(own) => own == command,
        Menu::Split(top, bottom) => offers(*top, command) || offers(*bottom, command),
    }
}

fn menu_lookup(menu: &Menu, command: u32) -> (found: bool)
    ensures
        found == offers(*menu, command),
    decreases menu,
{
    match menu {
        Menu::Entry(own) => *own == command,
        Menu::Split(top, bottom) => menu_lookup(top, command) || menu_lookup(bottom, command),
    }
}

} // verus!
