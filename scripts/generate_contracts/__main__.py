from scripts.generate_contracts import FOLDER, write

write(FOLDER)
