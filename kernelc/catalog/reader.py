def open_catalog(folder):
    raise NotImplementedError
