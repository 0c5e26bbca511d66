"""The synthetic retailer's products, and which pairs of them are complements or substitutes."""

import numpy as np
import polars as pl

_SHELVES = {
    "Fresh": {
        "Fruit": "Bananas, Apples, Oranges, Lemons, Grapes, Strawberries, Avocados, Pears",
        "Vegetables": "Tomatoes, Onions, Carrots, Potatoes, Spinach, Peppers, Cucumber, Mushrooms",
        "Meat and Fish": "Chicken Breast, Minced Beef, Bacon, Sausages, Salmon Fillets, Beef Burgers, Sliced Ham, Tofu",
    },
    "Dairy and Bakery": {
        "Milk and Eggs": "Whole Milk, Oat Milk, Eggs, Double Cream, Butter, Margarine, Greek Yogurt, Fruit Yogurt",
        "Cheese": "Cheddar, Mozzarella, Parmesan, Cream Cheese, Feta, Brie, Halloumi, Blue Cheese",
        "Bread": "White Bread, Rye Bread, Bagels, Burger Buns, Croissants, Tortilla Wraps, Crumpets, Baguette",
    },
    "Pantry": {
        "Pasta and Rice": "Spaghetti, Penne, Basmati Rice, Egg Noodles, Couscous, Lentils, Risotto Rice, Gnocchi",
        "Sauces": "Pasta Sauce, Curry Paste, Coconut Milk, Soy Sauce, Olive Oil, Sunflower Oil, Ketchup, Salsa",
        "Breakfast": "Corn Flakes, Granola, Porridge Oats, Honey, Peanut Butter, Strawberry Jam, Sugar, Flour",
        "Snacks": "Tortilla Chips, Crisps, Dark Chocolate, Biscuits, Crackers, Almonds, Popcorn, Hummus",
    },
    "Drinks": {
        "Hot Drinks": "Ground Coffee, Instant Coffee, Coffee Filters, Black Tea, Green Tea, Cocoa, Mint Tea, Chai",
        "Cold Drinks": "Cola, Diet Cola, Orange Juice, Apple Juice, Still Water, Tonic Water, Lemonade, Iced Tea",
        "Alcohol": "Lager, Pale Ale, Red Wine, White Wine, Gin, Cider, Prosecco, Whisky",
    },
    "Household": {
        "Cleaning": "Laundry Powder, Laundry Liquid, Dish Soap, Sponges, Bin Bags, Kitchen Roll, Bleach, Foil",
        "Personal Care": "Shampoo, Conditioner, Toothpaste, Soap, Toilet Paper, Nappies, Baby Wipes, Razors",
    },
}
_BRANDS = ("Hillside", "Everyday", "Northfield", "Harbour", "Golden Oak", "Riverbank", "Old Mill", "Bluebell")

COMPLEMENTS = (
    ("Spaghetti", "Pasta Sauce"),
    ("Tortilla Chips", "Salsa"),
    ("Gin", "Tonic Water"),
    ("Beef Burgers", "Burger Buns"),
    ("Shampoo", "Conditioner"),
    ("Nappies", "Baby Wipes"),
    ("Bagels", "Cream Cheese"),
    ("Curry Paste", "Coconut Milk"),
    ("Granola", "Greek Yogurt"),
    ("Brie", "Crackers"),
)
SUBSTITUTES = (
    ("Whole Milk", "Oat Milk"),
    ("Butter", "Margarine"),
    ("White Bread", "Rye Bread"),
    ("Cola", "Diet Cola"),
    ("Ground Coffee", "Instant Coffee"),
)

STAPLES = [
    (name, category, department)
    for department, shelves in _SHELVES.items()
    for category, names in shelves.items()
    for name in names.split(", ")
]


def make_products(count: int, random: np.random.RandomState) -> pl.DataFrame:
    """The staples come first. Branded versions of them follow, until there are `count` products."""
    rows = []
    for number in range(count):
        version, staple = divmod(number, len(STAPLES))
        name, category, department = STAPLES[staple]
        if version:
            pack, brand = divmod(version - 1, len(_BRANDS))
            name = f"{_BRANDS[brand]} {name}" + (f" {pack + 1}-Pack" if pack else "")
        rows.append((f"{number + 101:05d}", name, category, department))
    products = pl.DataFrame(rows, schema=["sku", "product", "category", "department"], orient="row")
    return products.with_columns(unit_price=(np.ceil(random.lognormal(3.2, 0.55, count)) * 10 - 1) / 100)
