"""GOWTopGCN (Vo, 2021): a graph convolutional network over a corpus's words, topics and documents."""
